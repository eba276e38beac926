export function AttachButton() {
  return null;
}

export function Uploads() {
  return null;
}
