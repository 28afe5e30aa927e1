// Draws one speaker's vowel map, and the tongue that the model decodes at the pointer's place on it.
(() => {
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("explorer").textContent);
  const [map, tract, chooser, cursor] = ["map", "tract", "speaker", "cursor"].map(byId);
  let speaker;
  let place; // In hundredths of the map's side, from its top left corner.
  let isHeld = false;
  let isDragging = false;

  function set(element, attributes) {
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  }
  const add = (parent, tag, attributes) =>
    parent.appendChild(set(document.createElementNS(parent.namespaceURI, tag), attributes));
  const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
  const outline = (points) => points.map(([x, y]) => `${x},${-y}`).join(" ");
  const onLines = (mm) =>
    speaker.origins.map((origin, i) => origin.map((at, axis) => at + mm[i] * speaker.directions[i][axis]));

  // Shares of the map's side are counted from its lower left corner, as codes are.
  function decode(shares) {
    const last = data.deviations.length - 1;
    const [i, j] = shares.map((share) => Math.min(last - 1, Math.floor(share * last)));
    const [u, v] = [shares[0] * last - i, shares[1] * last - j];
    return speaker.mean.map((mean, line) => {
      const at = (a, b) => data.deviations[i + a][j + b][line];
      const [low, high] = [0, 1].map((b) => (1 - u) * at(0, b) + u * at(1, b));
      return Math.max(0, mean + (1 - v) * low + v * high);
    });
  }

  function drawMap() {
    for (const id of ["known", "dots", "labels", "vowels"]) byId(id).replaceChildren();
    for (const [cx, cy, fill] of speaker.dots) {
      add(byId("known"), "circle", { cx, cy, r: speaker.reach });
      add(byId("dots"), "circle", { cx, cy, r: 0.8, fill });
    }
    for (const vowel of speaker.vowels) {
      const button = add(byId("vowels"), "button", { style: `border-left-color: ${vowel.colour}` });
      button.textContent = vowel.name;
      button.addEventListener("click", () => moveTo(vowel.place, true));
      if (!vowel.label) continue;
      const [[x1, y1], [x, y]] = [vowel.place, vowel.label];
      byId("labels").prepend(add(map, "line", { x1, y1, x2: x, y2: y }));
      const text = add(byId("labels"), "text", { x, y, class: "vowel" });
      Object.assign(text, { textContent: vowel.name, place: vowel.place });
    }
  }

  function drawTract() {
    const far = onLines(speaker.mean.map((mm) => mm + 18));
    const [xs, ys] = [0, 1].map((axis) => [...speaker.wall, ...far].map((point) => point[axis]));
    const [left, top] = [Math.min(...xs) - 4, -Math.max(...ys) - 4];
    const [right, bottom] = [Math.max(...xs) + 4, 8 - Math.min(...ys)];
    set(tract, { viewBox: [left, top, right - left, bottom - top].join(" ") }).replaceChildren();
    far.forEach((end, i) => add(tract, "polyline", { points: outline([speaker.origins[i], end]) }));
    add(tract, "polyline", { id: "wall", points: outline(speaker.wall) });
    add(tract, "polyline", { id: "mean", points: outline(onLines(speaker.mean)) });
    add(tract, "polyline", { id: "tongue" });
    add(tract, "polyline", { id: "ruler", points: [left + 4, bottom - 3, left + 14, bottom - 3] });
    add(tract, "text", { x: left + 9, y: bottom - 5.5 }).textContent = "10 mm";
  }

  function show(index) {
    speaker = data.speakers[index] ?? data.speakers[0];
    chooser.selectedIndex = data.speakers.indexOf(speaker);
    drawMap();
    drawTract();
    moveTo(place ?? speaker.vowels[0]?.place ?? speaker.dots[0].slice(0, 2), isHeld);
  }

  function moveTo(point, hold) {
    place = point.map((at) => Math.min(100, Math.max(0, at)));
    isHeld = hold;
    const shares = [place[0] / 100, 1 - place[1] / 100];
    const code = shares.map((share, axis) => data.corner[axis] + share * data.side);
    const mm = decode(shares);
    const isGuess = speaker.dots.every((dot) => distance(dot, place) > speaker.reach);
    set(byId("tongue"), { points: outline(onLines(mm)), class: isGuess ? "guess" : "" });
    set(cursor, { cx: place[0], cy: place[1], class: isHeld ? "held" : "" });
    byId("held").hidden = !isHeld;
    byId("guess").hidden = !isGuess;
    const list = (values, digits) => values.map((value) => value.toFixed(digits)).join(", ");
    byId("readout").textContent = `Code ${list(code, 2)} gives ${list(mm, 1)} mm.`;
  }

  // Anywhere on a label means its vowel, even if the label had to make room for another.
  function placeOf(event) {
    const box = map.getBoundingClientRect();
    const offsets = [event.clientX - box.left, event.clientY - box.top];
    return event.target.place ?? offsets.map((pixels) => (100 * pixels) / box.width);
  }
  map.addEventListener("pointerdown", (event) => {
    const isOnRing = isHeld && distance(placeOf(event), place) < cursor.r.baseVal.value;
    isDragging = !isOnRing;
    moveTo(placeOf(event), !isOnRing);
    // A finger's events would all go to the label on which it began.
    if (event.target.hasPointerCapture(event.pointerId)) event.target.releasePointerCapture(event.pointerId);
  });
  map.addEventListener("pointermove", (event) => {
    isDragging &&= event.buttons > 0;
    if (isDragging || !isHeld) moveTo(placeOf(event), isHeld);
  });
  map.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, 1], ArrowUp: [0, -1] }[event.key];
    if (!step || event.altKey) return;
    event.preventDefault();
    moveTo(place.map((at, axis) => at + 2.5 * step[axis]), true);
  });
  addEventListener("keydown", (event) => event.key === "Escape" && moveTo(place, false));
  chooser.addEventListener("change", () => {
    show(chooser.selectedIndex);
    history.replaceState({ speaker: chooser.selectedIndex }, ""); // For Back, and for a reload.
  });
  show(history.state?.speaker);
})();
