import statistics


def average(numbers):
    if len(numbers) == 0:
        return None
    return statistics.fmean(numbers)
