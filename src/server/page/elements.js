// The page is built from these alone. Strings become text nodes, so nothing is ever parsed as HTML.

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

export const button = (label, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, label);

export function copyButton(getText) {
  const node = button("Copy", async () => {
    await copy(getText());
    node.textContent = "Copied";
    setTimeout(() => (node.textContent = "Copy"), 1500);
  });
  return node;
}

// Browsers offer the clipboard API only on localhost and over HTTPS.
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  const field = document.body.appendChild(element("textarea", { value: text }));
  field.select();
  document.execCommand("copy");
  field.remove();
}
