"""The failures that are known, each with its reason. Any other one fails the run."""

KNOWN = {}


def unexpected(entry, slack=0.0):
    known = KNOWN.get((entry.design, entry.output), {})
    return [fault for fault in entry.faults(slack) if fault not in known]
