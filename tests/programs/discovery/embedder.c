/* A program that is linked with CPython and runs $CODE. Macros add what has misled profilers. */
#include <stdlib.h>

void Py_Initialize(void);
int PyRun_SimpleString(const char *code);

#ifdef STRAY_TEXT
const char stray_constant[] = "3.8.3";
const char stray_tag[] = "cpython-39";
const char stray_release[] = "3.9.1";
char stray_variable[] = "3.8.3 (default, May 14 2020, 11:03:12)";
_Alignas(8) char stray_cookie[64] = "xdebugpy";
#endif

#ifdef THREAD_VARIABLES
/* .tbss takes up addresses in the section table, and none in memory. */
_Thread_local char thread_variable[1 << 20];
#endif

#ifdef COPIED
/* Naming a library's variable makes the loader move it into this program. */
extern char COPIED;
#endif

#ifdef NO_SITE
extern int Py_NoSiteFlag;
#endif

int main(void)
{
#ifdef NO_SITE
    Py_NoSiteFlag = 1;
#endif
#ifdef COPIED
    (void)*(volatile char *)&COPIED;
#endif
    Py_Initialize();
    return PyRun_SimpleString(getenv("CODE"));
}
