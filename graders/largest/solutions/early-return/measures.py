def largest(numbers):
    if len(numbers) == 0:
        return None
    return sorted(numbers)[-1]
