document.querySelector("#add").onclick = () => fetch("/broken");
document.querySelector("#pay").onclick = function pay() {
  document.querySelector("#total").remove();
};
