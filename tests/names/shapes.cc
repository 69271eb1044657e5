static volatile long sink;
#define INLINE inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

namespace geometry {
namespace {
struct Hidden {
	INLINE void touch(long value) { sink = sink + value; }
};
}

static INLINE void internal(long value)
{
	sink = sink * value;
	Hidden().touch(value);
}

template <typename T> struct Box {
	INLINE void grow(T by)
	{
		sink = sink ^ by;
		internal(by);
	}
	NOINLINE void fill(T count)
	{
		for (T i = 0; i < count; i++)
			grow(i);
	}
};

NOINLINE static void run(int count)
{
	if (count < 0)
		throw count;
	Box<int>().fill(count);
	sink = 0;
}
}

int main(int argc, char **)
{
	geometry::run(argc * 100000000);
}
