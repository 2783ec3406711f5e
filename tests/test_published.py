import pytest

from profiles.publish import PAGES, current_page
from tests.pipeline.project import ROOT


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_the_docs_tables_are_those_of_the_recorded_runs(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert "-->\n|" in (text := page.read_text(encoding="utf-8"))
    assert text == current_page(page)
