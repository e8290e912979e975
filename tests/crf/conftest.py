import pytest

from crfocr.crf import packed


@pytest.fixture(autouse=True, scope="module", params=["numpy", "torch"])
def library(request):
    """Chains small enough to enumerate would otherwise never meet the code of large ones."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "torch":
            patch.setattr(packed, "_SMALL_STEP", 0)
        yield
