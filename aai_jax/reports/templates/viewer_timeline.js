// The labels and the time axis. A span, such as the view, is { start, end } in seconds of the page's sound.
const length = (span) => span.end - span.start;
const share = (view, time) => (time - view.start) / length(view);
const percent = (part) => `${100 * part}%`;
const clamp = (value, least, most) => Math.min(most, Math.max(least, value));
const labelAt = (labels, time) => labels.find(([start, end]) => start <= time && time < end);

function placed(element, view, start, end) {
  Object.assign(element.style, { left: percent(share(view, start)), width: percent((end - start) / length(view)) });
  return element;
}

function drawTier(row, labels, view) {
  const narrowest = (2 * length(view)) / row.clientWidth;
  const shown = labels.filter(([start, end]) => Math.min(end, view.end) - Math.max(start, view.start) > narrowest);
  row.replaceChildren(...shown.map(([start, end, text]) => {
    const label = Object.assign(document.createElement("span"), { textContent: text, title: text });
    return placed(label, view, Math.max(start, view.start), Math.min(end, view.end));
  }));
  // A clipped label would read as another, such as "the" for "they".
  const clipped = [...row.children].filter((label) => label.scrollWidth > label.clientWidth);
  for (const label of clipped) label.textContent = "";
}

// The ticks are round times of the source recording, in which the page's sound begins at `offset`.
function drawAxis(row, view, offset) {
  const least = (70 * length(view)) / row.clientWidth, power = Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((digit) => digit * 10 ** power).find((each) => each >= least);
  row.replaceChildren();
  for (let tick = Math.ceil((view.start + offset) / step); tick * step < view.end + offset; tick++) {
    const textContent = `${Number((tick * step).toFixed(4))} s`, time = tick * step - offset;
    row.append(placed(Object.assign(document.createElement("span"), { textContent }), view, time, time + step));
  }
}
