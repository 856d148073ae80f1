import { FerruleError, Session, Tensor, type MemoryStats } from "ferrule";

const picture = (batch: number) => ({ picture: Tensor.zeros([batch, 3, 8, 8]) });
const printed: string[] = [];
let ended: Session;
{
  using session = await Session.create("cases/classifier.onnx", { memoryLimit: "256MiB" });
  using remote = await Session.create("cases/classifier.onnx", { worker: true });
  const stats: [MemoryStats, MemoryStats] = [session.memory().cpu, (await remote.memory()).cpu];
  console.assert(stats.every(({ inUse }) => inUse > 0));
  printed.push((await session.run(picture(1))).scores.shape.join());
  printed.push((await remote.run(picture(2))).scores.shape.join());
  ended = session;
}
// @ts-expect-error A feed is a tensor, not a bare array.
const late = ended.run({ picture: new Float32Array(1) });
await late.catch((error: FerruleError) => printed.push(error.name));
console.log(printed.join(" "));
