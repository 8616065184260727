// A comment at the end of a line says which page's finding (!) or remedy (+) should name that line.
import { eq } from "drizzle-orm";
import { Author, Book, Novel, Writer, authors, db, knex, pool, prisma, typeorm } from "./databases.ts";

interface Row {
  id: number;
  author_id: number;
}

function authorOf(id: number) {
  return prisma.author.findFirst({ where: { id } }); // !prisma
}

async function addAuthors(rows: Row[]) {
  for (const row of rows) await knex("authors").where({ id: row.author_id }).first(); // !knex +knex
}

function score(): number {
  let [sum, until] = [0, Date.now() + 700];
  while (Date.now() < until) for (let n = 0; n < 1e5; n++) sum += Math.sqrt(n); // !slow
  return sum;
}

function price(row?: Row): number {
  return row!.id; // !broken
}

export const pages: Record<string, (origin: string) => Promise<unknown>> = {
  async prisma() {
    const rows = await prisma.book.findMany(); // +prisma
    for (const row of rows) await authorOf(row.author_id);
  },
  async transaction() {
    await prisma.$transaction(async (inside) => {
      const rows = await inside.book.findMany(); // +transaction
      for (const row of rows) await inside.author.findUnique({ where: { id: row.author_id } }); // !transaction
    });
  },
  async drizzle() {
    const rows = await db.query.books.findMany(); // +drizzle
    for (const row of rows) await db.query.authors.findFirst({ where: eq(authors.id, row.authorId) }); // !drizzle
  },
  async select() {
    const { rows } = await db.execute("SELECT * FROM books");
    await Promise.all(rows.map((row) => db.select().from(authors).where(eq(authors.id, row.author_id)))); // !select +select
  },
  async typeorm() {
    const rows = await typeorm.getRepository("Book").find(); // +typeorm
    for (const row of rows) await typeorm.getRepository("Author").findOneBy({ id: row.author_id }); // !typeorm
  },
  async sequelize() {
    const rows = await Book.findAll(); // +sequelize
    await Promise.all(rows.map((row) => row.getAuthor())); // !sequelize
  },
  async writes() {
    const rows = await Book.findAll();
    for (const row of rows) await Author.update({ name: "Read" }, { where: { id: row.author_id } }); // !writes +writes
  },
  async knex() {
    return addAuthors(await knex("books"));
  },
  async sql() {
    const { rows } = await pool.query("SELECT * FROM books");
    for (const row of rows) await pool.query("SELECT * FROM authors WHERE id = $1", [row.author_id]); // !sql +sql
  },
  async mongoose() {
    if (!process.env.MONGO_URL) return;
    const rows = await Novel.find(); // +mongoose
    for (const row of rows) await Writer.findById(row.writer); // !mongoose
  },
  async calls(origin: string) {
    for (let id = 0; id < 20; id++) await (await fetch(`${origin}/items/${id}`)).text(); // !calls
  },
  slow: async () => score(),
  broken: async () => price(),

  // These are healthy.
  async included() {
    await prisma.book.findMany({ include: { author: true } });
  },
  async batched() {
    const rows = await prisma.book.findMany();
    await Promise.all(rows.map((row) => prisma.author.findUnique({ where: { id: row.author_id } })));
  },
  async separate() {
    const [first, second, third] = await prisma.book.findMany();
    await authorOf(first.author_id);
    await authorOf(second.author_id);
    await authorOf(third.author_id);
  },
  async coincidence() {
    await knex("authors");
    for (const id of [1, 2, 3]) await knex("books").where({ id });
  },
  async counted() {
    await knex("books");
    for (const n of [1, 2, 3]) await knex("authors").where("id", ">", n).limit(2).offset(n);
  },
  async chunks() {
    const ids: number[] = (await knex("authors")).map((row: Row) => row.id);
    while (ids.length) await knex("books").whereIn("author_id", ids.splice(0, 4));
  },
  async paged() {
    for (let last = 0; last < 20; ) last = (await knex("authors").where("id", ">", last).orderBy("id").limit(4))[3].id;
  },
};
