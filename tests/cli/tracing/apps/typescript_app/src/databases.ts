import { PrismaPg } from "@prisma/adapter-pg";
import { relations } from "drizzle-orm";
import { drizzle } from "drizzle-orm/node-postgres";
import { integer, pgTable, text } from "drizzle-orm/pg-core";
import connectKnex from "knex";
import mongoose from "mongoose";
import pg from "pg";
import { DataTypes, Sequelize } from "sequelize";
import { DataSource, EntitySchema } from "typeorm";
import { PrismaClient } from "./generated/client.ts";

const url = process.env.DATABASE_URL as string;

export const pool = new pg.Pool({ connectionString: url });
export const knex = connectKnex({ client: "pg", connection: url });
export const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: url }) }).$extends({
  query: { author: { findFirst: ({ args, query }) => query(args) } },
});

export const authors = pgTable("authors", { id: integer(), name: text() });
export const books = pgTable("books", { id: integer(), authorId: integer("author_id") });
const ofBooks = relations(books, ({ one }) => ({
  author: one(authors, { fields: [books.authorId], references: [authors.id] }),
}));
export const db = drizzle(pool, { schema: { authors, books, ofBooks } });

const sequelize = new Sequelize(url, { logging: false, define: { timestamps: false } });
export const Author = sequelize.define("Author", { name: DataTypes.TEXT }, { tableName: "authors" });
export const Book = sequelize.define("Book", {}, { tableName: "books" });
Book.belongsTo(Author, { as: "author", foreignKey: "author_id" });

const id = { type: Number, primary: true };
const author = { type: "many-to-one", target: "Author", joinColumn: { name: "author_id" } } as const;
const entities = [
  new EntitySchema({ name: "Author", tableName: "authors", columns: { id, name: { type: String } } }),
  new EntitySchema({
    name: "Book",
    tableName: "books",
    columns: { id, author_id: { type: Number } },
    relations: { author },
  }),
];
export const typeorm = new DataSource({ type: "postgres", url, entities });

export const Writer = mongoose.model("Writer", new mongoose.Schema({ name: String }));
export const Novel = mongoose.model("Novel", new mongoose.Schema({ writer: { type: "ObjectId", ref: "Writer" } }));

export async function open(): Promise<void> {
  await pool.query(`
    DROP TABLE IF EXISTS books, authors;
    CREATE TABLE authors AS SELECT id, 'Confidential ' || id AS name FROM generate_series(1, 20) id;
    CREATE TABLE books AS SELECT id, 4 + 3 * id AS author_id FROM generate_series(1, 3) id`);
  await typeorm.initialize();
  if (!process.env.MONGO_URL) return;
  await mongoose.connect(process.env.MONGO_URL);
  await Novel.deleteMany();
  for (const name of "abc") await Novel.create({ writer: await Writer.create({ name }) });
}

export async function close(): Promise<void> {
  await Promise.all([pool.end(), knex.destroy(), prisma.$disconnect(), sequelize.close(), typeorm.destroy()]);
  await mongoose.disconnect();
}
