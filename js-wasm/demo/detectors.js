// The two models: what each takes, and how its outputs become boxes, in fractions of the picture.

const LEAST_SCORE = 0.3;
const MOST_OVERLAP = 0.35;

const COCO_CLASSES = `person, bicycle, car, motorbike, aeroplane, bus, train, truck, boat,
  traffic light, fire hydrant, stop sign, parking meter, bench, bird, cat, dog, horse, sheep, cow,
  elephant, bear, zebra, giraffe, backpack, umbrella, handbag, tie, suitcase, frisbee, skis,
  snowboard, sports ball, kite, baseball bat, baseball glove, skateboard, surfboard, tennis racket,
  bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange, broccoli,
  carrot, hot dog, pizza, doughnut, cake, chair, sofa, potted plant, bed, dining table, toilet,
  screen, laptop, mouse, remote, keyboard, phone, microwave, oven, toaster, sink, refrigerator,
  book, clock, vase, scissors, teddy bear, hair drier, toothbrush`.split(/,\s+/);

const sigmoid = (x) => 1 / (1 + Math.exp(-x));

/** Each candidate has the scores of background and face, and its corners. */
function faceCandidates({ scores, boxes }) {
  return Array.from({ length: scores.shape[1] }, (_, index) => {
    const [left, top, right, bottom] = boxes.data.subarray(4 * index, 4 * index + 4);
    return { label: "face", kind: 0, score: scores.data[2 * index + 1], left, top, right, bottom };
  });
}

/** Each cell of a grid has a confidence, an offset, a size, and a probability for each class. */
function objectCandidates(outputs) {
  const [{ data, shape }] = Object.values(outputs);
  const [, channels, rows, columns] = shape;
  return Array.from({ length: rows * columns }, (_, cell) => {
    const values = Array.from({ length: channels }, (_, at) => data[at * rows * columns + cell]);
    const [confidence, across, down, wide, high, ...classes] = values;
    const kind = classes.indexOf(Math.max(...classes));
    const x = ((cell % columns) + Math.tanh(across)) / columns;
    const y = (Math.floor(cell / columns) + Math.tanh(down)) / rows;
    const [halfWidth, halfHeight] = [sigmoid(wide) / 2, sigmoid(high) / 2];
    return {
      label: COCO_CLASSES[kind],
      kind,
      score: confidence ** 0.6 * classes[kind] ** 0.4,
      left: x - halfWidth,
      top: y - halfHeight,
      right: x + halfWidth,
      bottom: y + halfHeight,
    };
  });
}

export const DETECTORS = {
  faces: {
    name: "UltraFace",
    url: "../models/ultraface.onnx",
    origin:
      "https://github.com/Linzaer/Ultra-Light-Fast-Generic-Face-Detector-1MB/blob/master/models/onnx/version-RFB-320.onnx",
    picture: { width: 320, height: 240, mean: 127, scale: 1 / 128 },
    candidates: faceCandidates,
  },
  objects: {
    name: "FastestDet",
    url: "../models/fastestdet.onnx",
    origin:
      "https://github.com/dog-qiuqiu/FastestDet/blob/main/example/onnx-runtime/FastestDet.onnx",
    picture: { width: 352, height: 352, colours: "bgr", scale: 1 / 255 },
    candidates: objectCandidates,
  },
};

const area = ({ left, top, right, bottom }) =>
  Math.max(right - left, 0) * Math.max(bottom - top, 0);

function intersection(a, b) {
  return {
    left: Math.max(a.left, b.left),
    top: Math.max(a.top, b.top),
    right: Math.min(a.right, b.right),
    bottom: Math.min(a.bottom, b.bottom),
  };
}

function areSameThing(a, b) {
  const shared = area(intersection(a, b));
  return a.kind === b.kind && shared > MOST_OVERLAP * (area(a) + area(b) - shared);
}

/** The best box for each thing, cut to the picture, from the most certain down. */
export function bestBoxes(candidates) {
  const likely = candidates.filter(({ score }) => score >= LEAST_SCORE);
  const kept = [];
  for (const box of likely.sort((a, b) => b.score - a.score)) {
    if (!kept.some((better) => areSameThing(better, box))) {
      kept.push(box);
    }
  }
  const whole = { left: 0, top: 0, right: 1, bottom: 1 };
  return kept.map((box) => ({ ...box, ...intersection(box, whole) }));
}
