// Prints the microseconds that Chrome's performance panel finds in each function of a trace, by thread.
import { analyzeTrace } from "@paulirish/trace_engine/analyze-trace.mjs";

const { parsedTrace } = await analyzeTrace(process.argv[2]);
const threads = {};
for (const { threads: ofProcess } of parsedTrace.data.Renderer.processes.values()) {
  for (const { name, entries } of ofProcess.values()) {
    const own = {};
    threads[name] = own;
    for (const entry of entries) {
      own[entry.name] = (own[entry.name] ?? 0) + parsedTrace.data.Renderer.entryToNode.get(entry).selfTime;
    }
  }
}
console.log(JSON.stringify(threads));
