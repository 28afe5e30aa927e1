// The sound, or a stretch of it in a loop. The stretch becomes a WAV of its own, so that it ends on the sample.
class Sound {
  start = 0;

  constructor(audio) {
    this.audio = audio;
    this.whole = audio.src;
  }

  get time() { return this.start + this.audio.currentTime; }
  set time(seconds) { this.audio.currentTime = Math.max(0, seconds - this.start); }

  loop(span) {
    const { audio } = this, wasPlaying = !audio.paused;
    if (!span && !audio.loop) return;
    URL.revokeObjectURL(audio.src);
    Object.assign(audio, { src: span ? URL.createObjectURL(this.excerpt(span)) : this.whole, loop: !!span });
    this.start = span?.start ?? 0;
    if (wasPlaying) this.toggle();
  }

  excerpt({ start, end }) {
    this.text ??= atob(this.whole.split(",")[1]);
    const bytes = (from, to) => Uint8Array.from(this.text.slice(from, to), (letter) => letter.charCodeAt(0));
    const header = new DataView(bytes(0, 44).buffer), rate = header.getUint32(24, true);
    const samples = bytes(...[start, end].map((time) => 44 + 2 * Math.round(time * rate)));
    header.setUint32(4, 36 + samples.length, true);
    header.setUint32(40, samples.length, true);
    return new Blob([header, samples], { type: "audio/wav" });
  }

  toggle() {
    if (this.audio.paused) this.audio.play().catch(() => {}); // A pause may cut in.
    else this.audio.pause();
  }
}
