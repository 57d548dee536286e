"""From recorded catches to a decision. The public names are listed in `__init__.pyi`, and load on first use."""

__version__ = "0.1.0.dev0"


def __getattr__(name: str) -> object:
    """Even the loader waits for its first use, so that the command catches a Ctrl-C from its first moment."""
    import lazy_loader

    loader = lazy_loader.attach_stub(__name__, __file__)
    globals().update(zip(("__getattr__", "__dir__", "__all__"), loader, strict=True))
    return globals().get(name) or loader[0](name)


def __dir__() -> object:
    return __getattr__("__all__")
