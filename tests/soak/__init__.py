"""`./dev soak`: long runs of the optimised daemon under faults, and measurements of its limits."""
