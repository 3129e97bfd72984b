// Shows one of a sweep's frames, which are all on the page already.
export default function (component) {
  const { data, parentElement } = component;
  const [slider, label] = ["input", "output"].map((tag) => parentElement.querySelector(tag));
  slider.max = data.labels.length - 1;
  // A late reply only repeats a frame that was sent, and the slider may have moved on since.
  const sent = (slider.sent ??= new Set());
  if (slider.told !== data.selected && !sent.has(data.selected)) slider.value = data.selected;
  slider.told = data.selected;
  if (data.selected === slider.valueAsNumber && !slider.matches(":focus")) sent.clear();
  slider.oninput = () => {
    const index = slider.valueAsNumber;
    slider.ariaValueText = label.textContent = data.labels[index];
    document.querySelectorAll(".frames > *").forEach((frame, each) => (frame.hidden = each !== index));
    window.doubtmap?.moveCursor(".st-key-charts-sweep", data.amounts[index]);
  };
  slider.onchange = () => {
    sent.add(slider.valueAsNumber);
    window.sendFromFragment(component, "chosen", slider.valueAsNumber);
  };
  slider.onblur = () => data.selected === slider.valueAsNumber && sent.clear();
  slider.oninput();
}
