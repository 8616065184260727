package shop;

import jakarta.persistence.EntityManager;
import java.util.List;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.*;

@SpringBootApplication
@RestController
public class Shop {
    private final Books books;
    private final Authors authors;
    private final EntityManager entities;

    Shop(Books books, Authors authors, EntityManager entities) {
        this.authors = authors;
        this.books = books;
        this.entities = entities;
    }

    public static void main(String[] arguments) {
        SpringApplication.run(Shop.class, arguments);
    }

    @GetMapping("/books")
    List<String> books() {
        return describe(books.findAll()); // reads the books
    }

    @GetMapping("/mended")
    List<String> mended() {
        return describe(books.findAllBy());
    }

    @GetMapping("/authors")
    int authors() {
        var authors = entities.createQuery("from Author", Author.class).getResultList(); // reads the authors
        return authors.stream().mapToInt(author -> author.books.size()).sum(); // loads an author's books
    }

    @GetMapping("/page")
    int page() {
        var found = authors.findTop5ByNameStartingWith("A");
        return found.stream().mapToInt(author -> author.books.size()).sum();
    }

    @GetMapping("/batched")
    int batched() {
        var authors = entities.createQuery("from Author", Author.class).getResultList();
        return authors.stream().mapToInt(author -> author.awards.size()).sum();
    }

    @GetMapping("/awards")
    int awards() {
        return entities.createQuery("from Award", Award.class).getResultList().size(); // loads eagerly
    }

    @GetMapping("/report")
    int report() throws InterruptedException {
        Thread.sleep(1500); // waits
        return 1;
    }

    @GetMapping("/price/{text}")
    int price(@PathVariable String text) {
        return Integer.parseInt(text); // throws
    }

    private List<String> describe(List<Book> found) {
        return found.stream()
            .map(book -> book.author.getName() + book.author.getCountry().getName()) // loads a book's author
            .toList();
    }
}
