"""The rates at which errors fall, and the cost of reading the conditions."""

import partreg as pr
from validation import rates
from validation.benchmarks.harness import Line, timed, workload
from validation.designs import curve


@workload
def convergence():
    sizes = [1000, 4000, 16_000, 64_000, 256_000]
    for name, case in rates.CASES.items():
        errors = rates.errors(case, sizes, repeats=10)
        yield Line(
            f"{name}, power of n",
            rates.fitted_power(sizes, errors),
            f"error {errors[0]:.2g} at n = {sizes[0]:,}, {errors[-1]:.2g} at {sizes[-1]:,}",
            least=round(case.power - rates.TOLERANCE, 2),
            most=round(case.power + rates.TOLERANCE, 2),
        )


@workload
def reading():
    for n in (1000, 1_000_000):
        result = pr.fit("y ~ x", curve(n))
        yield Line(f"conditions(), n = {n:,}, seconds", timed(result.conditions, 0.3)[0])
