"""Time against area, for kernels that are made to fit ever smaller budgets."""
