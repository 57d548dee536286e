"""A saved fit becomes a `Fit` again."""

from bayesmdp.core.atomic import PathLike
from bayesmdp.core.errors import InputError
from bayesmdp.modelling.check import Check
from bayesmdp.modelling.fit import Fit
from bayesmdp.modelling.fit_file import damaged, read_fit_file
from bayesmdp.modelling.registry import named_family
from bayesmdp.records.records import Records


def load_fit(path: PathLike) -> Fit:
    """Open a fit that `Fit.save` or `bayesmdp analyze --out` wrote, with this or any earlier release.

    Args:
        path: The netCDF file. If its family is your own, define that class first.

    Returns:
        The fit, with its records, checks and settings.

    Raises:
        InputError: If a single bit of the file has changed since it was written.
    """
    tree, settings = read_fit_file(path)
    try:
        family = named_family(settings["family"], settings["options"], settings["priors"])
        asked = settings.get("asked")
        return Fit(
            family=family,
            records=(family.records_type or Records).from_dataset(tree["records"].to_dataset()),
            idata=tree.drop_nodes("records"),
            diagnosis=settings["diagnosis"],
            peaks=settings["peaks"],
            seed=settings["seed"],
            checks=tuple(Check.from_json(**check) for check in settings["checks"]),
            settings=settings["decision"],
            asked=asked and named_family(settings["family"], asked["options"], asked["priors"]),
        )
    except InputError:
        raise
    except (KeyError, TypeError, ValueError) as error:  # Format 1 has no seal.
        raise damaged(path) from error
