import pytest

import crfocr
from crfocr import example_forms


@pytest.fixture(scope="session")
def form_file(tmp_path_factory):
    return example_forms.write_form(tmp_path_factory.mktemp("form"))


@pytest.fixture(scope="session")
def form(form_file):
    return crfocr.Form.load(form_file)


@pytest.fixture
def texts():
    return {
        "staff": "00742",
        "town": "Dresden",
        "start": "24/03/2024",
        "end": "28/03/2024",
        "account": "DE55 0001 8695 6976 5592 86",
        "travel": "385.40",
        "hotel": "212.35",
        "total": "597.75",
        "receipts": "x",
    }
