// Puts the times that the server has written in UTC into the browser's own zone.

const day = { month: "short", day: "numeric" };
const minute = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const second = { ...minute, second: "2-digit" };
const format = (options) => new Intl.DateTimeFormat("en", options);

const FORMS = {
  minute: format({ ...day, ...minute }),
  second: format({ ...day, ...second, timeZoneName: "short" }),
  clock: format(second),
  day: format(day),
  hour: format(minute),
};
const DAY_MILLIS = 24 * 3600 * 1000;

const timeOf = (element) => new Date(element.getAttribute("datetime"));

export function clock(time) {
  return FORMS.clock.format(time);
}

export function localise(root) {
  for (const element of root.querySelectorAll("[datetime]")) {
    let form = element.dataset.form;
    // A chart has room for either the day or the hour.
    if (form === "tick") {
      const first = element.parentNode.querySelector("[datetime]");
      form = Date.now() - timeOf(first) > 2 * DAY_MILLIS ? "day" : "hour";
    }
    if (form) element.textContent = FORMS[form].format(timeOf(element));
    element.setAttribute("title", FORMS.second.format(timeOf(element)));
  }
}
