/** Registers a custom operator, as a worker's `ops` module does. */
export default function register(registry) {
  const run = ([x]) => ({ ...x, data: x.data.map((value) => 2 * value) });
  return registry.add({ domain: "test", name: "Twice", run });
}
