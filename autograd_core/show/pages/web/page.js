// What every page shares: its data, its theme and its controls.

export const byId = (id) => document.getElementById(id);
export const data = JSON.parse(byId("page-data").textContent);
export const clamp = (x, low, high) => Math.max(low, Math.min(high, x));

/** A new HTML element. Strings among `children` stay text. */
export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** Not `disabled`, which would drop the focus, and with it the keys. */
export function enable(button, isEnabled) {
  button.setAttribute("aria-disabled", !isEnabled);
}

/** Call `actions[key]` when that key is pressed. The browser keeps its own shortcuts. */
export function onKeys(actions) {
  document.addEventListener("keydown", (event) => {
    const pressesButton = event.key === " " && event.target.matches("button");
    if (event.altKey || event.ctrlKey || event.metaKey || pressesButton) return;
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  });
}

export function offerFullScreen(button) {
  button.hidden = !document.fullscreenEnabled;
  button.onclick = () =>
    document.fullscreenElement
      ? document.exitFullscreen()
      : document.documentElement.requestFullscreen();
}

// Inside JupyterLab the theme is the notebook's. Elsewhere it is the system's.
const host = window.frameElement?.ownerDocument.body;
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

function followTheme() {
  const hostIsLight = host?.dataset.jpThemeLight;
  const isDark = hostIsLight ? hostIsLight === "false" : systemIsDark.matches;
  document.documentElement.classList.toggle("dark", isDark);
}

systemIsDark.addEventListener("change", followTheme);
if (host) {
  new MutationObserver(followTheme).observe(host, { attributeFilter: ["data-jp-theme-light"] });
}
followTheme();
