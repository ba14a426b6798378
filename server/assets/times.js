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
    if (form === "tick") {
      const days = (Date.now() - timeOf(element.parentNode.querySelector("[datetime]"))) / DAY_MILLIS;
      form = days < 1 ? "hour" : days < 10 ? "minute" : "day";
    }
    if (form) element.textContent = FORMS[form].format(timeOf(element));
    element.setAttribute("title", FORMS.second.format(timeOf(element)));
  }
}
