/* For versions whose standard library cannot make a subinterpreter. Loaded by ctypes, with the GIL held. */

void *PyThreadState_Get(void);
void *PyThreadState_Swap(void *state);
void *Py_NewInterpreter(void);
void Py_EndInterpreter(void *state);
int PyRun_SimpleStringFlags(const char *source, void *flags);
int run_in_new_interpreter(const char *source);

int run_in_new_interpreter(const char *source)
{
    void *caller = PyThreadState_Get();
    void *state = Py_NewInterpreter();
    int status = PyRun_SimpleStringFlags(source, 0);
    Py_EndInterpreter(state);
    PyThreadState_Swap(caller);
    return status;
}
