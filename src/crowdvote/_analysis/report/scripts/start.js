// Replacing each table's first rows with the working table.

await loadCrowd();
for (const still of document.querySelectorAll(".table")) {
  const { element } = new TableView(crowd.tables[still.id], still.dataset.title, still.id.split("-")[0]);
  element.id = still.id;
  still.replaceWith(element);
}
startSearch();
startCards();
addEventListener("beforeprint", layOutForPaper);
document.getElementById("inactive").remove();
