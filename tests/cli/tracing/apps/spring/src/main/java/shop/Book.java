package shop;

import jakarta.persistence.*;

@Entity
public class Book {
    @Id Long id;
    @ManyToOne(fetch = FetchType.LAZY) Author author;
}
