from tabdeep.config import Category, Positive, TableSettings, get_setting_names, setting


class UserSettings(TableSettings):
    bonus: Positive = setting(1.0, "declared without a category")
    undeclared: int = 0
    histogram_every: int = setting(10, "declared with one", category=Category.LOGGING, ge=1)


def test_get_setting_names_selects_inherited_and_new_fields_by_category():
    names = get_setting_names(UserSettings, Category.BUDGET, Category.LOGGING)
    assert names[:2] == ["frames", "episodes"] and names[-2:] == ["log_every", "histogram_every"]


def test_default_category_is_learning():
    assert get_setting_names(UserSettings, Category.LEARNING)[-2:] == ["bonus", "undeclared"]
