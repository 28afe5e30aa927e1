// Tracks against time: the prediction in its interval, and the real values where there are any.
function drawCurve(canvas, { lines, range: [least, most] }, view, frameRate) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => side * devicePixelRatio);
  if (!width) return; // It is folded away.
  const pen = Object.assign(canvas, { width, height }).getContext("2d");
  const first = Math.floor(view.start * frameRate), last = Math.ceil(view.end * frameRate);
  const points = (values = []) => values.slice(first, last + 1).map((value, index) => value !== null && [
    width * share(view, (first + index) / frameRate),
    height * (0.05 + (0.9 * (most - value)) / (most - least || 1)),
  ]);
  pen.fillStyle = PREDICTED + "40";
  for (const point of [...points(lines.low), ...points(lines.high).reverse()]) pen.lineTo(...point);
  pen.fill();
  for (const [values, colour] of [[lines.real, REAL], [lines.predicted, PREDICTED]]) {
    const stretch = []; // A gap breaks the line.
    for (const point of [...points(values), false]) {
      if (point) stretch.push(point);
      else stroke(pen, stretch.splice(0), colour, 1.5 * devicePixelRatio);
    }
  }
}

const valueOf = (curve, line, frame) => curve.lines[line]?.[frame]?.toFixed(curve.decimals);

function describeCurve(curve, frame, isBrief) {
  const names = isBrief ? {} : { real: `${document.getElementById("viewer").dataset.real} `, predicted: "predicted " };
  const text = (line) => (names[line] ?? "") + (valueOf(curve, line, frame) ?? "–");
  const real = curve.lines.real ? `${text("real")} · ` : "";
  const interval = curve.lines.low ? ` (${text("low")} to ${text("high")})` : "";
  return `${real}${text("predicted")}${interval}`;
}

// Pairs of a name and a value, with the names of the table that `predict` writes.
function curveCells(curve, frame) {
  const endings = { predicted: "", low: "_low", high: "_high", real: "_real" };
  const lines = Object.keys(endings).filter((line) => line in curve.lines);
  return lines.map((line) => [curve.name + endings[line], valueOf(curve, line, frame) ?? ""]);
}
