# distutils: language = c++
# cython: language_level = 3

cdef extern from *:
    """
    namespace geometry {
    template <typename T> struct Series {
        __attribute__((noipa)) static T sum(long count) {
            volatile T total = 0;
            for (long i = 1; i < count; i++)
                total = total + T(1) / i;
            return total;
        }
    };
    }
    """
    double series_sum "geometry::Series<double>::sum"(long count)


cdef class Circle:
    def area(self, long count):
        return series_sum(count)


def each(visit):
    visit()
