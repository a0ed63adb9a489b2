// The page's values are packed into elements, and unpacked only when they are needed.

async function unpackedText(element) {
  const bytes = Uint8Array.from(atob(element.textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

const unpackedValues = new Map();

function unpacked(element) {
  if (!unpackedValues.has(element)) unpackedValues.set(element, unpackedText(element).then(JSON.parse));
  return unpackedValues.get(element);
}

function valuesOf(owner) {
  return unpacked(owner.querySelector(":scope > script"));
}

function say(words) {
  const status = document.getElementById("status");
  status.textContent = words;
  setTimeout(() => status.textContent === words && status.replaceChildren(), 3000);
}

function save(text, type, owner, suffix) {
  const link = document.createElement("a");
  const title = owner.closest(".exhibit").querySelector("h3").textContent;
  link.download = `${title.replace(/[^\p{L}\p{N}]+/gu, "_").slice(0, 80)}.${suffix}`;
  link.href = URL.createObjectURL(new Blob([text], { type }));
  link.click();
}
