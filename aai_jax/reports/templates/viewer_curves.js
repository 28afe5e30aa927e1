// Tracks against time: the prediction in its interval, and the real values where there are any.
function drawCurve(canvas, curve, frames) {
  const pen = canvas.getContext("2d"), { width, height } = canvas;
  const all = [curve.low, curve.high, curve.real ?? []].flat().filter((value) => value !== null);
  const least = all.reduce((a, b) => Math.min(a, b)), most = all.reduce((a, b) => Math.max(a, b));
  const place = (value, frame) => [(frame * width) / frames, 4 + ((most - value) / (most - least || 1)) * (height - 8)];
  pen.fillStyle = PREDICTED + "40";
  for (const point of [...curve.low.map(place), ...curve.high.map(place).reverse()]) pen.lineTo(...point);
  pen.fill();
  for (const [values, colour] of [[curve.real ?? [], REAL], [curve.predicted, PREDICTED]]) {
    let stretch = []; // A gap breaks the line.
    [...values, null].forEach((value, frame) => {
      if (value !== null) return stretch.push(place(value, frame));
      stroke(pen, stretch, colour, 2.5);
      stretch = [];
    });
  }
}

function describeCurve(curve, frame) {
  const text = (values) => values[frame]?.toFixed(curve.decimals) ?? "–";
  const real = curve.real ? `real ${text(curve.real)} · ` : "";
  return `${real}predicted ${text(curve.predicted)} (${text(curve.low)} to ${text(curve.high)})`;
}
