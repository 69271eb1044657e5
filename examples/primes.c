/* Something to profile: counts primes in two ways, one of them needlessly slow. */
#include <stdbool.h>
#include <stdio.h>

enum {
	LIMIT = 5000000
};

static bool is_prime(unsigned int number)
{
	for (unsigned int divisor = 2; divisor * divisor <= number; divisor++)
		if (number % divisor == 0)
			return false;
	return true;
}

__attribute__((noinline)) static unsigned int count_by_division(void)
{
	unsigned int count = 0;

	for (unsigned int number = 2; number < LIMIT; number++)
		count += is_prime(number);
	return count;
}

__attribute__((noinline)) static unsigned int count_by_sieve(void)
{
	static bool is_composite[LIMIT];
	unsigned int count = 0;

	for (unsigned int number = 2; number < LIMIT; number++) {
		if (is_composite[number])
			continue;
		count++;
		for (unsigned int multiple = 2 * number; multiple < LIMIT; multiple += number)
			is_composite[multiple] = true;
	}
	return count;
}

int main(void)
{
	printf("%u primes by division\n", count_by_division());
	printf("%u primes by the sieve\n", count_by_sieve());
	return 0;
}
