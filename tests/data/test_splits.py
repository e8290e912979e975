from pathlib import Path

import pytest
from support import taskar_rows

import crfocr
from crfocr.data.splits import hold_out, pixel_digest


@pytest.mark.parametrize("seed", range(5))
def test_validation_holds_out_whole_strings_and_no_letter(words, seed):
    texts = [word.text for word in words]
    held = hold_out(texts, list(map(pixel_digest, words)), 0.1, True, seed)
    rest = {text for index, text in enumerate(texts) if index not in held}
    assert not rest & {texts[index] for index in held}
    assert len(set("".join(rest))) == 26 and 0.02 < len(held) / len(texts) < 0.25


@pytest.mark.parametrize("whole_strings", [True, False])
def test_adding_and_deleting_rows_moves_no_other_sample(words, whole_strings):
    def held(samples):
        texts, digests = [x.text for x in samples], list(map(pixel_digest, samples))
        return {samples[i].source for i in hold_out(texts, digests, 0.1, whole_strings, 0)}

    first, added = words[::23], words[5::340]
    common = {sample.source for sample in first[1:]}
    assert held(first) & common == held([*first[1:], *added]) & common != set()


def test_a_bare_eval_scores_the_same_samples_after_a_row_is_deleted(words):
    Path("data").write_text(taskar_rows(words[::23], fold=False))
    settings = {"data": {"train": "data", "test_folds": [0]}, "model": {"features": ["pixel"]}}
    result = crfocr.train(settings)
    Path("data").write_text(taskar_rows(words[23::23], fold=False))
    figures, test = crfocr.evaluate(result.recognizer).to_dict(), result.metrics["test"]
    assert (figures["words"], figures["per_letter"]) == (test["words"], test["per_letter"])
