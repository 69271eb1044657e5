// Spins in one function and, after a line of input, in another that is compiled only then.
function early(n) {
  return n < 2 ? n : early(n - 1) + early(n - 2);
}

let work = early;

function turn() {
  work(30);
  setImmediate(turn);
}

process.stdin.once("data", () => {
  work = function late(n) {
    return n < 2 ? n : late(n - 1) + late(n - 2);
  };
});
console.log("warm");
turn();
