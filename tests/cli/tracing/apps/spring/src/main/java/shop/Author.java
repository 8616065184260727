package shop;

import jakarta.persistence.*;
import java.util.List;
import org.hibernate.annotations.BatchSize;

@Entity
public class Author {
    @Id Long id;
    String name;
    @ManyToOne(fetch = FetchType.LAZY) Country country;
    @OneToMany(mappedBy = "author") List<Book> books;
    @OneToMany(mappedBy = "author") @BatchSize(size = 2) List<Award> awards;

    public String getName() { return name; }
    public Country getCountry() { return country; }
}
