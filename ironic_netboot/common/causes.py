"""The errors behind an error. requests buries the real one under several of its own."""

__all__: list[str] = []


def chain(error: BaseException) -> list[BaseException]:
    """Return the error, then what caused it, and so on down to the first."""
    found = [error]
    while deeper := found[-1].__cause__ or found[-1].__context__:
        found.append(deeper)
    return found
