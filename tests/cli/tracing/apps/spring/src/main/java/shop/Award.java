package shop;

import jakarta.persistence.*;

@Entity
public class Award {
    @Id Long id;
    @ManyToOne Author author;
}
