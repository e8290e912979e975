"""Keeps torch.compile out of the recursions."""

from collections.abc import Callable
from functools import wraps

import torch


def eager[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """Run `function` as written, between the compiled graphs of its caller.

    Its loops depend on the lengths and its method on the scores, so no one graph holds it.
    As a decorator `torch.compiler.disable` would import the compiler, which takes seconds.
    """

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        run = torch.compiler.disable(function) if torch.compiler.is_compiling() else function
        return run(*args, **kwargs)

    return call
