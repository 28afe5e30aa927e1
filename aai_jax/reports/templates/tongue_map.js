// Draws the tongue that the model decodes at the pointer's place on the vowel map.
(() => {
  const data = JSON.parse(document.getElementById("explorer").textContent);
  const [map, tract, chooser, readout] = ["map", "tract", "speaker", "readout"].map((id) =>
    document.getElementById(id),
  );
  const clamp = (share) => Math.min(1, Math.max(0, share));
  let place = [0.5, 0.5]; // Shares of the map's side, from its lower left corner.

  function set(element, attributes) {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  }
  const add = (parent, tag, attributes) =>
    parent.appendChild(set(document.createElementNS(parent.namespaceURI, tag), attributes));
  const onMap = ([x, y]) => [
    (100 * (x - data.corner[0])) / data.side,
    100 - (100 * (y - data.corner[1])) / data.side,
  ];
  const outline = (points) => points.map(([x, y]) => `${x},${-y}`).join(" ");
  const onLines = ({ origins, directions }, mm) =>
    origins.map(([x, y], i) => [x + mm[i] * directions[i][0], y + mm[i] * directions[i][1]]);

  function decode(speaker) {
    const last = data.deviations.length - 1;
    const [i, j] = place.map((share) => Math.min(last - 1, Math.floor(share * last)));
    const [u, v] = [place[0] * last - i, place[1] * last - j];
    return speaker.mean.map((mean, line) => {
      const at = (a, b) => data.deviations[i + a][j + b][line];
      const [low, high] = [0, 1].map((b) => (1 - u) * at(0, b) + u * at(1, b));
      return Math.max(0, mean + (1 - v) * low + v * high);
    });
  }

  function drawSpeaker() {
    const speaker = data.speakers[chooser.selectedIndex];
    const far = onLines(speaker, speaker.mean.map((mm) => mm + 18));
    const [xs, ys] = [0, 1].map((axis) => [...speaker.wall, ...far].map((point) => point[axis]));
    const [left, top] = [Math.min(...xs) - 4, -Math.max(...ys) - 4];
    const size = [Math.max(...xs) + 4 - left, 4 - Math.min(...ys) - top];
    set(tract, { viewBox: [left, top, ...size].join(" ") }).replaceChildren();
    far.forEach((end, i) => add(tract, "polyline", { points: outline([speaker.origins[i], end]) }));
    add(tract, "polyline", { id: "wall", points: outline(speaker.wall) });
    add(tract, "polyline", { id: "mean", points: outline(onLines(speaker, speaker.mean)) });
    add(tract, "polyline", { id: "tongue" });
    moveTo(place);
  }

  function moveTo(shares) {
    place = shares.map(clamp);
    const speaker = data.speakers[chooser.selectedIndex];
    const mm = decode(speaker);
    const code = place.map((share, axis) => data.corner[axis] + share * data.side);
    set(document.getElementById("tongue"), { points: outline(onLines(speaker, mm)) });
    set(cursor, { cx: 100 * place[0], cy: 100 - 100 * place[1] });
    const list = (values, digits) => values.map((value) => value.toFixed(digits)).join(", ");
    readout.textContent = `Code ${list(code, 2)} gives ${list(mm, 1)} mm.`;
  }

  for (const dot of data.dots) {
    const [cx, cy] = onMap(dot);
    add(map, "circle", { cx, cy, r: 0.8, fill: dot[2], opacity: 0.6 });
  }
  for (const vowel of data.vowels) {
    const [x, y] = onMap(vowel);
    add(map, "text", { x, y: y - 2, class: "vowel" }).textContent = vowel[2];
  }
  const cursor = add(map, "circle", { id: "cursor", r: 2 });

  function follow(event) {
    const box = map.getBoundingClientRect();
    moveTo([(event.clientX - box.left) / box.width, (box.bottom - event.clientY) / box.height]);
  }
  map.addEventListener("pointermove", follow);
  map.addEventListener("pointerdown", follow);
  map.addEventListener("keydown", (event) => {
    const steps = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };
    if (!steps[event.key]) return;
    event.preventDefault();
    moveTo(place.map((share, axis) => share + 0.025 * steps[event.key][axis]));
  });
  chooser.addEventListener("change", drawSpeaker);
  drawSpeaker();
})();
