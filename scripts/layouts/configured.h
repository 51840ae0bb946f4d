/* Follows the target's pyconfig.h, and keeps out the one that lies beside Python.h. */
#define Py_PYCONFIG_H

/* No longer a part of the C library. */
#undef HAVE_CRYPT_H

/* What a pyconfig.h from a later series takes for granted. */
#define WITH_THREAD 1
#define HAVE_STDARG_PROTOTYPES 1
#define HAVE_LONG_LONG 1
#define PY_FORMAT_LONG_LONG "ll"
#define Py_USING_UNICODE 1
#ifndef Py_UNICODE_SIZE
#define Py_UNICODE_SIZE 4
#endif

/* Apple's math.h uses a type that older compilers lack. */
#ifdef __APPLE__
#define _Float16 short
#endif
