// One frame number drives every part. While the sound plays, the sound's clock sets it.
const root = document.getElementById("viewer"), $ = (selector) => root.querySelector(selector);
const data = JSON.parse($("script[type='application/json']").textContent);
const audio = $("audio"), slider = $(".timeline input"), map = $(".map");
const canvases = root.querySelectorAll(".mri"), place = map && mapProjection(map, data);
const curves = root.querySelectorAll(".curve");

function show(wanted) {
  slider.value = wanted; // The slider keeps it in range.
  const frame = slider.valueAsNumber, time = frame / data.frameRate;
  data.panels.forEach((panel, index) => drawMri(canvases[index], data, panel, frame, $(".contours")?.checked));
  if (map) drawMap(map, data, place, frame);
  for (const cursor of root.querySelectorAll(".cursor")) cursor.style.left = `${(100 * frame) / data.frames}%`;
  data.curves.forEach((curve, index) => { curves[index].querySelector("span").textContent = describeCurve(curve, frame); });
  const phone = data.phones.find(([start, end]) => start <= time && time < end);
  $("output").textContent = `${phone ? `/${phone[2]}/ · ` : ""}frame ${frame} · ${time.toFixed(2)} s`;
}

function seek(frame) {
  show(frame);
  audio.currentTime = slider.valueAsNumber / data.frameRate;
}

function step(frames) {
  audio.pause();
  seek(slider.valueAsNumber + frames);
}

function follow() {
  if (audio.paused) return;
  show(Math.round(audio.currentTime * data.frameRate));
  requestAnimationFrame(follow);
}

const toggle = () => (audio.paused ? audio.play().catch(() => {}) : audio.pause()); // A pause may cut in.

for (const panel of data.panels) {
  panel.images = await Promise.all(panel.sheets.map((src) => new Promise((loaded) => {
    const image = Object.assign(new Image(), { src, onload: () => loaded(image) });
  })));
}
for (const canvas of canvases) Object.assign(canvas, { width: 520, height: (520 * data.height) / data.width });
data.curves.forEach((curve, index) => drawCurve(curves[index].querySelector("canvas"), curve, data.frames));

audio.onplay = () => { $(".play").textContent = "Pause"; follow(); };
audio.onpause = () => { $(".play").textContent = "Play"; };
slider.oninput = () => seek(slider.valueAsNumber);
$(".play").onclick = toggle;
$(".back").onclick = () => step(-1);
$(".forward").onclick = () => step(1);
$(".speed").onchange = (event) => { audio.playbackRate = event.target.value; };
$(".contours")?.addEventListener("change", () => show(slider.valueAsNumber));
document.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("select, video")) return;
  const frames = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (frames) step(frames * (event.shiftKey ? 10 : 1));
  else if (event.key === " " && !event.target.matches("button, summary, .contours")) toggle();
  else return;
  event.preventDefault();
});
show(0);
