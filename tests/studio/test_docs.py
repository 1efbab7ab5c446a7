from fewframes_studio.labelstudio.extra_params import BoxProjectSettings, ConceptProjectSettings
from fewframes_studio.settings import ServerSettings
from tests.support.environments import ROOT


def test_every_setting_is_documented():
    page = (ROOT / "docs" / "settings.md").read_text(encoding="utf-8")
    variables = ServerSettings.variables()
    assert [
        name
        for name in (*BoxProjectSettings.model_fields, *ConceptProjectSettings.model_fields, *variables)
        if f"| `{name}` |" not in page
    ] == []
