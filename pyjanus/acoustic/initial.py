"""The context-independent models that a new system starts with."""

from pyjanus.acoustic.codebooks import CodebookSet, CovarianceType
from pyjanus.acoustic.distributions import DistribSet
from pyjanus.acoustic.tree import Tree
from pyjanus.files.lists import join_list


def add_model(
    phone: str,
    segment: str,
    feature: str,
    ref_n: int,
    dim_n: int,
    type: CovarianceType,
    codebook_set: CodebookSet,
    distrib_set: DistribSet,
    tree: Tree,
) -> None:
    """Add the codebook, the distribution and the leaf PHONE-SEGMENT, under the tree's node ROOT-SEGMENT."""
    model = f"{phone}-{segment}"
    tree.phones.position(phone)
    with codebook_set.all_or_nothing(), distrib_set.all_or_nothing():
        codebook_set.add(model, feature, ref_n, dim_n, type)
        distrib_set.add(model, model)
        tree.hook(f"ROOT-{segment}", join_list([f"0={phone}"]), model)
