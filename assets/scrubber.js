// Shows one of a sweep's frames, which are all on the page already.
export default function (component) {
  const { data, parentElement } = component;
  const [slider, label] = ["input", "output"].map((tag) => parentElement.querySelector(tag));
  slider.max = data.labels.length - 1;
  if (slider.told !== data.selected) slider.value = slider.told = data.selected;
  slider.oninput = () => {
    const index = slider.valueAsNumber;
    slider.ariaValueText = label.textContent = data.labels[index];
    document.querySelectorAll(".frames > *").forEach((frame, each) => (frame.hidden = each !== index));
    window.doubtmap?.moveCursor(".st-key-charts-sweep", data.amounts[index]);
  };
  slider.onchange = () => window.sendFromFragment(component, "chosen", slider.valueAsNumber);
  slider.oninput();
}
