// The engine's large matrix products. They run in `products.wasm`, on a memory that helper workers share where the
// host isolates the page. Each call of that module takes its own columns, so no result depends on the threads.

// One call's columns, as in the module.
const COLUMNS = 32;
// So many rows of the left side stay in the second-level cache.
const ROWS = 256;
// A right side smaller than this is not worth copying.
const LEAST_VALUES = 1 << 16;
const MOST_THREADS = 8;
const [PAGE, MOST_PAGES, STACK] = [1 << 16, 4096, 1 << 17];
// The linker takes the first 17 pages. Then come the control words, the threads' stacks and the operands.
const CONTROL = 17 * PAGE;
const OPERANDS = CONTROL + PAGE + MOST_THREADS * STACK;
// The control words: a count that wakes the helpers, the jobs not yet taken and not yet done, whether one has
// failed, and the module's arguments.
const [ROUND, UNTAKEN, UNDONE, FAILED, ARGUMENTS] = [0, 1, 2, 3, 4];

const controlOf = (memory) => new Int32Array(memory.buffer, CONTROL, ARGUMENTS + 7);

/** Gives a function that does jobs until none is left to take. */
function jobsOf(module, memory, thread) {
  const { exports } = new WebAssembly.Instance(module, { env: { memory } });
  exports.__stack_pointer.value = OPERANDS - thread * STACK;
  const control = controlOf(memory);
  return () => {
    // The count goes down, so that a helper that wakes late can't take a job that does not exist.
    for (let job; (job = Atomics.sub(control, UNTAKEN, 1) - 1) >= 0; ) {
      try {
        exports.multiply(...control.subarray(ARGUMENTS), job * COLUMNS);
      } catch {
        Atomics.store(control, FAILED, 1);
      }
      if (Atomics.sub(control, UNDONE, 1) === 1) Atomics.notify(control, UNDONE);
    }
  };
}

function help({ data: { module, memory, thread } }) {
  const [work, control] = [jobsOf(module, memory, thread), controlOf(memory)];
  for (;;) {
    const round = Atomics.load(control, ROUND);
    work();
    Atomics.wait(control, ROUND, round);
  }
}

/** Nothing waits for them. One that starts late, or never, just takes no jobs. */
function startHelpers(module, memory) {
  const threads = self.crossOriginIsolated && self.Worker ? Math.min(navigator.hardwareConcurrency, MOST_THREADS) : 1;
  return Array.from({ length: threads - 1 }, (_, place) => {
    const helper = new Worker(import.meta.url, { type: "module", name: "products" });
    helper.onerror = (error) => error.preventDefault();
    helper.postMessage({ module, memory, thread: place + 1 });
    return helper;
  });
}

async function compile(file) {
  return WebAssembly.compile(await (await fetch(file)).arrayBuffer());
}

/** Gives the function that the engine calls. That returns false for a product that the engine must do itself. */
export async function openProducts() {
  const module = await compile("products-relaxed.wasm").catch(() => compile("products.wasm"));
  const memory = new WebAssembly.Memory({ initial: OPERANDS / PAGE, maximum: MOST_PAGES, shared: true });
  const [work, control] = [jobsOf(module, memory, 0), controlOf(memory)];
  let helpers;

  function reserve(bytes) {
    try {
      memory.grow(Math.max(0, Math.ceil((bytes - memory.buffer.byteLength) / PAGE)));
      return true;
    } catch {
      return false;
    }
  }

  function runJobs(jobs, ...parameters) {
    control.set(parameters, ARGUMENTS);
    Atomics.store(control, UNDONE, jobs);
    Atomics.store(control, UNTAKEN, jobs);
    Atomics.add(control, ROUND, 1);
    Atomics.notify(control, ROUND);
    work();
    for (let undone; (undone = Atomics.load(control, UNDONE)) > 0; ) Atomics.wait(control, UNDONE, undone);
  }

  return (left, right, bias, out, depth, isTransposed) => {
    const [rows, columns] = [left.length / depth, right.length / depth];
    const rightAt = OPERANDS / 4;
    const leftAt = rightAt + right.length;
    const outAt = leftAt + Math.min(rows, ROWS) * depth;
    if (right.length < LEAST_VALUES || columns % COLUMNS || depth % 4) return false;
    if (control[FAILED] || !reserve(4 * (outAt + Math.min(rows, ROWS) * columns))) return false;
    helpers ??= startHelpers(module, memory);
    const shared = new Float32Array(memory.buffer);
    shared.set(right, rightAt);
    for (let top = 0; top < rows; top += ROWS) {
      const height = Math.min(ROWS, rows - top);
      const sums = shared.subarray(outAt, outAt + height * columns);
      shared.set(left.subarray(top * depth, (top + height) * depth), leftAt);
      if (bias.length === 0) sums.fill(0);
      else for (let row = 0; row < height; row += 1) sums.set(bias, row * columns);
      runJobs(columns / COLUMNS, 4 * leftAt, 4 * rightAt, 4 * outAt, height, depth, columns, isTransposed);
      out.set(sums, top * columns);
    }
    return !control[FAILED];
  };
}

if (self.name === "products") self.onmessage = help;
