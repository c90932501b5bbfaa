"""How many alphas a batch should have, and how many candidates its working set. Neither changes a solution."""

_SHORTEST_STRIDE, _LONGEST_STRIDE = 4, 12
_COHORT_STRIDE = 2  # Each candidate is a long dense column, and each alpha past the best one brings hundreds.
_UNCHECKED_STRIDE = 24  # where the working set always has all the features
_FEWEST_CANDIDATES, _FREE_CELLS = 128, 2**14  # Fewer features, or fewer of their cells, save next to nothing.
_CANDIDATES_AN_ENTRANT = 4  # It is hard to foresee which will join.
_CELLS_OF_OVERHEAD = 2**19  # So many are checked in the time that Python spends on a batch.
_WORK_IN_A_CALL = 2**26  # alphas x active coordinates x rows: about a second, which Ctrl-C has to wait


class Pace:
    """One fold's, for so many features whose columns store so many values. A stride is the alphas in a batch."""

    def __init__(self, features: int, column_length: int, *, screens: bool, is_cohort: bool = False) -> None:
        self._screens = screens
        self._column_length = column_length
        self._cost_of_check = features + _CELLS_OF_OVERHEAD / column_length  # in columns
        self._fewest_candidates = max(_FEWEST_CANDIDATES, _FREE_CELLS // column_length)
        self._candidates = self._fewest_candidates
        self._longest = _COHORT_STRIDE if is_cohort else _LONGEST_STRIDE
        self._stride = self._longest if screens else _UNCHECKED_STRIDE

    def stride(self, active: int) -> int:
        return min(self._stride, _WORK_IN_A_CALL // ((active + 1) * self._column_length) + 1)

    def candidates(self, active: int, due: int) -> int:
        """Those that leave have to be replaced too, and the `due` are already heading past their penalty.

        If these would double the active set, the batch is made short: candidates for a long one could fill the memory.
        """
        if due > (most := active + self._fewest_candidates):
            self._stride, due = min(self._stride, _SHORTEST_STRIDE), most
        return max(self._candidates + active // 3, 2 * due)

    def succeeded(self, stride: int, entrants: int) -> None:
        """A check is shared by a batch's alphas, but each of them has to watch the candidates for all.

        The two costs balance at a square root, whose factor is measured.
        """
        if self._screens:
            rate = max(entrants, 1) / stride
            best = max(int((self._cost_of_check / (12 * rate)) ** 0.5), _SHORTEST_STRIDE)
            self._stride = min(best, self._longest, 2 * self._stride)
            expected = int(_CANDIDATES_AN_ENTRANT * rate * self._stride)
            self._candidates = max(self._fewest_candidates, 3 * self._candidates // 4, expected)

    def failed(self) -> None:
        """A batch has outrun its working set."""
        self._stride = max(1, self._stride // 2)
        self._candidates *= 2
