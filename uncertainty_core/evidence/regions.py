"""Which classes hold a region, from ``(h, w, K)`` beliefs at the positions of an image."""

from collections.abc import Sequence

import torch
from torch import Tensor

SURE = 0.6  # the belief above which a position speaks for its class
LEAST_PEAK = 0.7  # which a class must reach somewhere, to have a region
LEAST_SHARE = 0.005  # of the positions, for a region among others
LEAST_LONE_SHARE = 0.001  # the same on a mere background, where a lesion may be small
LEAST_SURE_PART = 0.5  # of the positions that a thing leads
AMPLE_SHARE = 0.1  # which is a region whatever lies around it


def background_class(classes: int) -> int | None:
    """The first of two classes means "nothing here"."""
    return 0 if classes == 2 else None


def thing_mask(classes: int, things: Sequence[int]) -> Tensor:
    """``(K,)``. Where no things are known, every class may be one."""
    return torch.tensor([not things or index in things for index in range(classes)], device="cpu")


def sure_shares(beliefs: Tensor, things: Sequence[int] = ()) -> Tensor:
    """``(K,)``: the share of the image that each class surely holds, or 0 if that is no region.

    A few sure positions in a wide doubtful area are a part that looks like a thing, no more.

    Args:
        things: The classes that are objects and not background, if that is known.
    """
    count, (top, leader) = beliefs.shape[-1], beliefs.flatten(0, 1).cpu().max(-1)
    led, sure = (x.bincount(minlength=count) / len(top) for x in (leader, leader[top > SURE]))
    sure *= beliefs.amax((0, 1)).cpu() > LEAST_PEAK
    if (background := background_class(count)) is not None:
        sure[background] = 0
        return sure * (sure >= LEAST_LONE_SHARE)
    needed = (LEAST_SURE_PART * led * thing_mask(count, things)).clamp(LEAST_SHARE, AMPLE_SHARE)
    return sure * (sure >= needed)


def main_class(beliefs: Tensor, things: Sequence[int] = ()) -> int:
    """That of the largest sure region; or else the one with the most belief where it leads."""
    if (shares := sure_shares(beliefs, things)).any():
        return int(shares.argmax())
    top, leader = beliefs.flatten(0, 1).cpu().max(-1)
    return int(leader.bincount(top).argmax())


def region_weights(beliefs: Tensor, index: int) -> Tensor:
    """``(h, w)`` weights for a mean over where a class is sure, or leads, or is likeliest."""
    top, leader = beliefs.max(-1)
    own, leads = beliefs[..., index], leader == index
    likeliest = own >= own.flatten().topk(max(1, round(LEAST_SHARE * own.numel()))).values[-1]
    region = next((x for x in (leads & (top > SURE), leads) if x.any()), likeliest).to(
        torch.float32
    )
    return region / region.sum()
