"""Times partreg beside its peers. Each module holds workloads marked ``@workload``."""
