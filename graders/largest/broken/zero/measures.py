def largest(numbers):
    return max(numbers) if numbers else 0
