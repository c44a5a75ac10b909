"""The loop-nest optimiser: it rewrites nests as an expert would, within a budget.

Start at `optimise.py`. Each nest is outlined as a kernel of its own, every rewrite of it is
priced, and `search.py` divides the budget among the nests. The rewrites make ordinary IR: arrays,
copy loops and unrolled bodies. No rewrite changes a bit of any result.
"""
