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

/** Call `actions[key]` when that key is pressed, even on a button. The browser keeps its shortcuts. */
export function onKeys(actions) {
  document.onkeydown = document.onkeyup = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault(); // Space presses a button as it comes up
    if (event.type === "keydown") actions[event.key]();
  };
}

export function offerFullScreen(button) {
  button.hidden = !document.fullscreenEnabled;
  button.onclick = () => {
    button.blur(); // or Space would undo it
    if (document.fullscreenElement) document.exitFullscreen();
    else document.documentElement.requestFullscreen();
  };
}

// Or after Back, the browser would put old settings in the controls of a page that starts afresh.
for (const control of document.querySelectorAll("input, select")) control.autocomplete = "off";
// WebKit then resets such controls in a page that it kept alive, so that must change nothing.
window.addEventListener("pagehide", () => {
  for (const input of document.querySelectorAll("input")) {
    Object.assign(input, { defaultValue: input.value, defaultChecked: input.checked });
  }
});

// Colab puts each output in a frame as high as its content, so there 100vh is not the window.
if (window.frameElement && window.parent !== window.top) {
  window.frameElement.style.height = `${clamp(window.screen.availHeight - 280, 570, 720)}px`;
}

// Inside JupyterLab the theme is the notebook's. Elsewhere it is the system's.
const host = window.frameElement?.ownerDocument.body;
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const canBeDark = CSS.supports("color", "oklch(from red calc(1 - l) c h)"); // as page.css needs

function followTheme() {
  const hostIsLight = host?.dataset.jpThemeLight;
  const isDark = hostIsLight ? hostIsLight === "false" : systemIsDark.matches;
  document.documentElement.classList.toggle("dark", isDark && canBeDark);
}

systemIsDark.addEventListener("change", followTheme);
if (host) {
  new MutationObserver(followTheme).observe(host, { attributeFilter: ["data-jp-theme-light"] });
}
followTheme();
